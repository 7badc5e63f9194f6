def fix():
    pass
