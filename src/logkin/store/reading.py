class Slice: pass
class Snapshot: pass
class Period:
    def __init__(self,*a): pass
def open_stores(p,s): return [],p
