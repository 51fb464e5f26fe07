"""The REST API: thin routes over `store`."""
