"""Reservations, the ledger and the team's rates."""

from django.urls import path

from dashboard.views.reservations import ledger, pages, rates

urlpatterns = [
    path("reservations/", pages.reservation_list, name="reservations"),
    path("reservations/<int:pk>/", pages.reservation, name="reservation"),
    path("reservations/<int:pk>/standby/", pages.set_standby, name="reservation-standby"),
    path("ledger/", ledger.page, name="ledger"),
    path("ledger/export.csv", ledger.export, name="ledger-csv"),
    path("ledger/rates/", rates.rate_list, name="ledger-rates"),
    path("ledger/rates/set/", rates.set_rate, name="ledger-rate-set"),
    path("ledger/rates/<int:pk>/remove/", rates.remove_rate, name="ledger-rate-remove"),
]
