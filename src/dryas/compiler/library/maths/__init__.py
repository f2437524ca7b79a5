"""float, complex, `sum`, `math`, `cmath`, `random` and `statistics`, each to CPython's last bit."""
