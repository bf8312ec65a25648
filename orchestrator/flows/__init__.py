"""The jobs, as plain asyncio code over journalled steps. Resuming is running a flow from the top."""
