"""What the service, the review page and the MCP server share: listening, and who may call."""
