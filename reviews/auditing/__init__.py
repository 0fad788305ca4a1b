"""The auditor's tools: the trail, a package for each case, and its offline check."""
