"""What git and the forge say now: trailers, landings, and what people did to them."""
