import atexit
import os
import shutil
import tempfile

os.environ["ERPCONTROL_DATA"] = tempfile.mkdtemp(prefix="erpcontrol-tests-")
atexit.register(shutil.rmtree, os.environ["ERPCONTROL_DATA"], ignore_errors=True)

from erpcontrol.settings import *  # noqa: E402, F403
