def meta_arch():
    pass
