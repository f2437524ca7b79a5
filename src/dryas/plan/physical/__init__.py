"""From nodes to stages. Nothing here runs a job: it yields `requests` for what it must know."""
