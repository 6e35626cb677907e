"""0D models: reading them, solving them and refitting them."""
