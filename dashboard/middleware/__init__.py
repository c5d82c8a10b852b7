"""What every request passes through. The order is in dashboard/settings/security.py."""
