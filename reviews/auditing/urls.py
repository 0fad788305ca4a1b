from django.urls import path

from reviews.auditing import views

urlpatterns = [
    path("audit/", views.show_trail, name="audit-trail"),
    path("audit/trail.csv", views.export_trail, name="audit-export"),
    path("cases/<uuid:case_id>/package.zip", views.download_package, name="audit-package"),
]
