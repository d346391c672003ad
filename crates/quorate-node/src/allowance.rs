//! A limit that slows a peer down, and lifts itself with time.

use std::time::{Duration, Instant};

/// Allows `burst` at once, and earns one back in each `period`.
pub(crate) struct Allowance {
    burst: u32,
    period: Duration,
    /// When all that was spent will have been earned back.
    full_at: Instant,
}

impl Allowance {
    pub(crate) fn new(burst: u32, period: Duration) -> Self {
        Self { burst, period, full_at: Instant::now() }
    }

    pub(crate) fn has(&self, count: u32, now: Instant) -> bool {
        self.full_at.saturating_duration_since(now) + self.period * count
            <= self.period * self.burst
    }

    /// Spends `count`, if that much is left.
    pub(crate) fn spend(&mut self, count: u32, now: Instant) -> bool {
        let is_allowed = self.has(count, now);
        if is_allowed {
            self.charge(count, now);
        }
        is_allowed
    }

    /// Spends `count`, even if that leaves a debt.
    pub(crate) fn charge(&mut self, count: u32, now: Instant) {
        self.full_at = self.full_at.max(now) + self.period * count;
    }

    pub(crate) fn is_full(&self, now: Instant) -> bool {
        self.full_at <= now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_pays_off_a_debt_and_earns_back_no_more_than_the_burst() {
        let period = Duration::from_secs(10);
        let (mut allowance, start) = (Allowance::new(3, period), Instant::now());
        assert!(allowance.spend(3, start) && !allowance.spend(1, start));
        assert!(!allowance.spend(2, start + period) && allowance.spend(1, start + period));
        allowance.charge(5, start + period);
        assert!(!allowance.has(1, start + 6 * period) && allowance.has(1, start + 7 * period));

        let later = start + 100 * period;
        assert!(
            allowance.is_full(later) && !allowance.spend(4, later) && allowance.spend(3, later)
        );
    }
}
