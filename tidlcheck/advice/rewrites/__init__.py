"""Exact replacements for single nodes. Importing a module registers its rewrites."""
