from .runtime.errors import InputError as InputError
