"""Networks. Parameter names match the other engine's."""
