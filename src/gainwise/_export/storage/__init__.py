"""The rule file: a declared, versioned JSON schema, kept apart from the types that may change."""
