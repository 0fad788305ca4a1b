"""Signing in with a password and a code, and showing again who one is."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from allauth.account.stages import LoginStageController
from allauth.account.utils import perform_login
from allauth.mfa.base.forms import AuthenticateForm
from allauth.mfa.stages import AuthenticateStage
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET

from erpcontrol.signin import factors, sessions
from erpcontrol.signin.forms import PasswordAgainForm, SignInForm
from ledger.authority import first_start
from ledger.pages import PageRequest


def next_page(request: HttpRequest) -> str:
    page = request.POST.get("next") or request.GET.get("next", "")
    ours = url_has_allowed_host_and_scheme(page, request.get_host(), request.is_secure())
    return page if ours else reverse("home")


def recently_signed_in(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def guarded(request: PageRequest) -> Any:
        # A session from before the app was set up has to give a code before it may change it.
        if sessions.is_recent(request) and not factors.owes_code(request, request.user):
            return view(request)
        return redirect_to_login(request.get_full_path(), reverse("sign-in-again"))

    return guarded


@login_not_required
@sensitive_post_parameters()
def sign_in(request: HttpRequest) -> HttpResponse:
    if first_start.is_due():
        return redirect("first-start")
    form = SignInForm(request)
    if form.is_valid():
        signed_in: HttpResponse = perform_login(request, form.user, redirect_url=next_page(request))
        return signed_in
    context = {"form": form, "next": next_page(request), "provider": _provider_name()}
    return render(request, "sign_in.html", context)


@login_not_required
@sensitive_post_parameters()
def code(request: HttpRequest) -> HttpResponse:
    stage = LoginStageController.enter(request, AuthenticateStage.key)
    if stage is None or not (stage.login.user and stage.login.user.is_active):
        messages.info(request, "That sign-in has run out. Start again.")
        return redirect("sign-in")
    form = AuthenticateForm(request.POST or None, user=stage.login.user)
    if form.is_valid():
        form.save()
        signed_in: HttpResponse = stage.exit()
        return signed_in
    return render(request, "signin/code.html", {"code_form": form})


@sensitive_post_parameters()
def again(request: PageRequest) -> HttpResponse:
    """Keeps the session, so that forms in other tabs can still be sent."""
    context = {"next": next_page(request), "provider": _provider_name()}
    if hasattr(request.user, "identity"):
        return render(request, "signin/again_at_provider.html", context)
    form = PasswordAgainForm(request)
    code_form = factors.app_of(request.user) and AuthenticateForm(
        request.POST if form.is_valid() else None,  # a mistyped password must not use up a code
        user=request.user,
    )
    if not form.is_valid() or (code_form and not code_form.is_valid()):
        return render(
            request, "signin/again.html", {"form": form, "code_form": code_form} | context
        )
    if code_form:
        code_form.save()
        factors.note_code(request, request.user)
    request.session.cycle_key()  # a copy of the old cookie gains nothing from this
    sessions.prove(request)
    return HttpResponseRedirect(next_page(request))


@require_GET
def second_factor_needed(request: PageRequest) -> HttpResponse:
    user = request.user
    entities = factors.required_by(user)
    if not entities or factors.was_shown(request, user):
        return HttpResponseRedirect(next_page(request))
    if factors.app_of(user):  # set up in another session
        return redirect_to_login(next_page(request), reverse("sign-in-again"))
    provider = factors.left_to_provider(user) and _provider_name()
    context = {"entities": entities, "provider": provider, "next": next_page(request)}
    return render(request, "signin/needed.html", context, status=403)


def _provider_name() -> str:
    return settings.OIDC.name if settings.OIDC else ""
