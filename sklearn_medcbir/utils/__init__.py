"""What all packages share. It is internal, and imports no other package of this library."""
