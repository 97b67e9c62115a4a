"""What the API and the workers share: settings, job records, the array store and the queue."""
