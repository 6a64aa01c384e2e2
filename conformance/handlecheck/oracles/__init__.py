"""What replies are judged by: a specification, the laws, or another implementation."""
