"""The product's settings, less the third of a second that it spends on each password."""

from erpcontrol.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
