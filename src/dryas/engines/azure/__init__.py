"""The `azure` engine: a driver and its workers meet in a storage account's queues and blobs."""

from dryas.engines.azure.engine import AzureEngine

__all__ = ["AzureEngine"]
