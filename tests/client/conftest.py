from tests.daemon.rig import desk, name

__all__ = ["desk", "name"]
