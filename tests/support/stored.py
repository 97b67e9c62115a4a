"""Comparing what is read today with what an earlier release wrote."""


def assert_keeps(now, then, path=""):
    """Every value of `then` is in `now`, whose objects may have gained fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}/{key} is gone"
            assert_keeps(now[key], value, f"{path}/{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, value in enumerate(then):
            assert_keeps(now[index], value, f"{path}/{index}")
    else:
        assert now == then, path
