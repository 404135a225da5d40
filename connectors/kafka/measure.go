package kafka

// measure takes note of a reply that gives the partition's end. It needs the consumer's mutex.
func (p *partition) measure(end int64) {
	if p.backlog == (span{}) {
		p.backlog.from = p.left.from
	}
	p.backlog.to, p.reached = min(end, p.left.to), p.left.from
}

// Measure implements contract.Measurer, in offsets.
func (r *reader) Measure() (done, total int64) {
	r.consumer.mutex.Lock()
	defer r.consumer.mutex.Unlock()
	for _, p := range r.consumer.partitions {
		length := max(p.backlog.to-p.backlog.from, 0)
		if total += length; !p.busy && p.done() {
			done += length
		} else {
			done += min(p.reached-p.backlog.from, length)
		}
	}
	return done, total
}
