"""The profile: its folder, and how runs become families, a ledger and workflows."""
