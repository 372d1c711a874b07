from tests.capture.reading.conftest import a_call_that_is_not_understood_is_an_error

__all__ = ["a_call_that_is_not_understood_is_an_error"]
