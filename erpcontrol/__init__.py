"""The ways in: settings, command line, JSON API, demo and sandbox ERP."""
