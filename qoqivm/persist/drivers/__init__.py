"""What differs between the databases: connections, transactions and the spelling of SQL."""
