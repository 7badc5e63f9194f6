"""Code that tidlcheck and run.py share. It is copied beside run.py, as the package `support`.

So it imports nothing of tidlcheck's, and keeps to Python 3.6, which TI's 8.x tools have.
"""
