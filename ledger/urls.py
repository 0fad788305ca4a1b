from django.urls import path

from ledger.views import dashboard, entities

urlpatterns = [
    path("operations/", dashboard.dashboard, name="operations"),
    path("operations/changes", dashboard.changes, name="operation-changes"),
    path("operations/<uuid:operation_id>/look-again", dashboard.look_again, name="look-again"),
    path("operations/<uuid:operation_id>/", dashboard.dashboard, name="operation"),
    path("entities/", entities.entities, name="entities"),
]
