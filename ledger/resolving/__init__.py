"""What people do about an unresolved operation. None of it can make a second bill."""
