"""Back ends that are a model behind an API, driven by our tool loop."""
