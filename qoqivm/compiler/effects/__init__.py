"""What code may do, judged by where it runs: in a flow, in a step, or inside one instruction."""
