"""What serving a page to many visitors takes: queues, storage and a request filter."""
