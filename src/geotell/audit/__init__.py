"""What a photo or a video gives away about where it was taken."""
