"""What we know of package managers and build tools: their hosts, caches and build folders."""
