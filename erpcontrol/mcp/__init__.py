"""The MCP server. Its tools are the JSON API's routes; none approves.

The SDK is slow to import, so `endpoint` loads it on the first request. `relay` needs no Django.
"""
