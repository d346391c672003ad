//! Places for labels, such that none covers a point or another label.

/// In pixels, with `y` growing downwards.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: i32,
    pub top: i32,
    pub right: i32,
    pub bottom: i32,
}

pub const MARKER: i32 = 4;
const HEIGHT: i32 = 13;
/// Generous for any sans-serif font at this height.
const CHARACTER: i32 = 7;

/// The distances from a point to its label. All but the first need a line between the two.
pub const GAPS: [i32; 4] = [MARKER + 3, 20, 34, 48];

/// In order of preference.
const DIRECTIONS: [(i32, i32); 8] =
    [(1, 0), (-1, 0), (0, -1), (0, 1), (1, 1), (-1, -1), (1, -1), (-1, 1)];

/// The search gives up after this many tries.
const PATIENCE: usize = 10_000;

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub area: Area,
    pub direction: (i32, i32),
    pub gap: i32,
}

impl Area {
    pub fn around((x, y): (i32, i32)) -> Self {
        Self { left: x - MARKER, top: y - MARKER, right: x + MARKER, bottom: y + MARKER }
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    fn holds(&self, inner: &Self) -> bool {
        self.left <= inner.left
            && inner.right <= self.right
            && self.top <= inner.top
            && inner.bottom <= self.bottom
    }

    /// The square of the distance to a point.
    fn distance(&self, (x, y): (i32, i32)) -> i32 {
        (x - x.clamp(self.left, self.right)).pow(2) + (y - y.clamp(self.top, self.bottom)).pow(2)
    }
}

/// A place inside `frame` for each point's label, given its length in characters.
pub fn place(points: &[((i32, i32), usize)], frame: Area) -> Option<Vec<Place>> {
    (1..=GAPS.len()).find_map(|reach| {
        let options = |index| options(points, index, frame, &GAPS[..reach]);
        choose((0..points.len()).map(options).collect(), &mut 0)
    })
}

fn options(points: &[((i32, i32), usize)], index: usize, frame: Area, gaps: &[i32]) -> Vec<Place> {
    let ((x, y), characters) = points[index];
    let width = CHARACTER * characters as i32;
    let at = |gap: i32, direction: (i32, i32)| {
        let step = if direction.0 * direction.1 == 0 { gap } else { gap * 2 / 3 };
        let left = x + direction.0 * step + (direction.0 - 1) * width / 2;
        // Above or below its point, a label may slide to stay in the frame.
        let left =
            if direction.0 == 0 { left.min(frame.right - width).max(frame.left) } else { left };
        let top = y + direction.1 * step + (direction.1 - 1) * HEIGHT / 2;
        Place {
            area: Area { left, top, right: left + width, bottom: top + HEIGHT },
            direction,
            gap,
        }
    };
    // A label must not be taken for that of another point.
    let is_clear = |place: &Place| {
        let mut others = points.iter().enumerate().filter(|&(other, _)| other != index);
        frame.holds(&place.area)
            && others.all(|(_, &(point, _))| place.area.distance(point) > GAPS[0].pow(2))
    };
    let all = gaps.iter().flat_map(|&gap| DIRECTIONS.map(|direction| at(gap, direction)));
    all.filter(is_clear).collect()
}

/// One of each label's `options`. The label with the fewest goes first, so a dead end shows early.
fn choose(mut options: Vec<Vec<Place>>, tries: &mut usize) -> Option<Vec<Place>> {
    let Some(next) = (0..options.len()).min_by_key(|&index| options[index].len()) else {
        return Some(Vec::new());
    };
    for place in options.remove(next) {
        *tries += 1;
        if *tries > PATIENCE {
            break;
        }
        let mut rest = options.clone();
        rest.iter_mut().for_each(|places| places.retain(|other| !other.area.meets(&place.area)));
        if let Some(mut chosen) = choose(rest, tries) {
            chosen.insert(next, place);
            return Some(chosen);
        }
    }
    None
}
