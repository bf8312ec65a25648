"""What a leaf is, and the rules for it. Pure, and the place to start reading."""
