"""The paper's diagnostic figures."""
