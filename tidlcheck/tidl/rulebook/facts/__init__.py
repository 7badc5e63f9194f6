"""The facts that rows test. Importing a module registers its facts."""
