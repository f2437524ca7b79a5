"""Open engines: how one is chosen, and which of them a query runs on."""
