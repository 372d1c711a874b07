"""A real stdio MCP server with two file tools."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="ERROR")


@server.tool()
def read_file(path: str) -> str:
    return Path(path).read_text()


@server.tool()
def write_file(path: str, content: str) -> str:
    Path(path).write_text(content)
    return f"Wrote {path}."


if __name__ == "__main__":
    server.run()
