"""Steps on many machines. Temporal queues them and sees to takeover; flows and journal stay with the coordinator."""
