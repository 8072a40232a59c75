"""Tools that build the manual. They are no part of the package."""
