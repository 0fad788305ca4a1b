from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, include, path

from erpcontrol import navigation
from erpcontrol.api import api
from ledger.signals import strip

api_urls = api.urls
for route in api_urls[0]:
    if isinstance(route, URLPattern):
        route.callback = login_not_required(route.callback)  # the API takes tokens, never sessions

urlpatterns = [
    path("", navigation.home, name="home"),
    path("sign-in", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("", include("reviews.urls")),
    path("", include("ledger.urls")),
    path("operations/health", strip.refresh, name="health-strip"),
    path("api/v1/", api_urls),
]
