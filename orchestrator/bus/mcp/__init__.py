"""The bus as an MCP server."""
