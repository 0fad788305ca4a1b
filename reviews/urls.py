from django.urls import include, path

from reviews.views import case, entry, queue, upload, void

urlpatterns = [
    path("", include("reviews.auditing.urls")),
    path("operations/<uuid:operation_id>/void", void.void, name="void"),
    path("cases/", queue.queue, name="queue"),
    path("cases/<uuid:case_id>/", case.show, name="case"),
    path("cases/<uuid:case_id>/progress", case.progress, name="case-progress"),
    path("cases/<uuid:case_id>/approve", case.approve, name="approve"),
    path("cases/<uuid:case_id>/reject", case.reject, name="reject"),
    path("cases/<uuid:case_id>/check-again", case.check_again, name="check-again"),
    path("cases/<uuid:case_id>/revise", entry.revise, name="revise"),
    path("cases/<uuid:case_id>/credit", entry.credit, name="credit"),
    path("documents/<uuid:document_id>/file", upload.document_file, name="document-file"),
    path("cases/new", upload.upload, name="upload"),
    path("cases/enter", entry.blank, name="enter"),
    path("documents/<uuid:document_id>/enter", entry.from_document, name="enter-document"),
]
