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

    /// Spends `count`, if that much is left.
    pub(crate) fn spend(&mut self, count: u32, now: Instant) -> bool {
        let full_at = self.full_at.max(now) + self.period * count;
        let is_allowed = full_at - now <= self.period * self.burst;
        if is_allowed {
            self.full_at = full_at;
        }
        is_allowed
    }

    pub(crate) fn refund(&mut self, count: u32) {
        self.full_at = self.full_at.checked_sub(self.period * count).unwrap_or_else(Instant::now);
    }

    pub(crate) fn is_full(&self, now: Instant) -> bool {
        self.full_at <= now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_and_refunds_earn_back_no_more_than_the_burst() {
        let period = Duration::from_secs(10);
        let (mut allowance, start) = (Allowance::new(3, period), Instant::now());
        assert!(allowance.spend(3, start) && !allowance.spend(1, start));
        assert!(!allowance.spend(2, start + period) && allowance.spend(1, start + period));
        allowance.refund(1);
        assert!(allowance.spend(1, start + period) && !allowance.spend(1, start + period));

        let later = start + 100 * period;
        allowance.refund(3);
        assert!(
            allowance.is_full(later) && !allowance.spend(4, later) && allowance.spend(3, later)
        );
    }
}
