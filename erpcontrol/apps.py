from importlib import import_module

from django.apps import AppConfig


class ErpcontrolConfig(AppConfig):
    name = "erpcontrol"

    def ready(self) -> None:
        # Here and not in __init__, so that `erpcontrol match` starts without Celery.
        import_module("erpcontrol.celery")
