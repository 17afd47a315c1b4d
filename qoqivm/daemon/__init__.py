"""The engine behind HTTP.

`routes` is the table of the API and `handlers/` what each route does. `gateway` takes a request
through them, `serving` is the life of one process, and `workers` runs several on one address.
"""
