//! What the papers print, misprints included: Xue et al., "Efficient Multiplicative-to-Additive
//! Function from Joye-Libert Cryptosystem and Its Application to Threshold ECDSA", and Gennaro and
//! Goldfeder, "Fast Multiparty Threshold ECDSA with Fast Trustless Setup".

use super::{
    Part, Selection,
    row::{KB, Row, Source},
};

const LEVELS: [u32; 3] = [128, 192, 256];

/// KB and then milliseconds, for each batch size.
type Costs<const N: usize> = [[f64; N]; 2];

const TABLE_4_BATCHES: [usize; 4] = [1, 10, 50, 100];

#[rustfmt::skip]
const TABLE_4: [(&str, [Costs<4>; 3]); 5] = [
    ("OT", [
        [[90.6, 905.9, 4529.7, 9059.4], [13.6, 149.1, 652.4, 1326.6]],
        [[183.9, 1838.9, 9194.5, 18389.1], [16.8, 190.6, 916.8, 1908.2]],
        [[309.2, 3091.9, 15459.4, 30918.8], [31.6, 357.7, 1578.0, 2703.6]],
    ]),
    ("CL", [
        [[1.41, 14.1, 70.6, 141.2], [1625., 16610., 73230., 145902.]],
        [[2.78, 27.8, 138.3, 277.6], [5705., 56715., 283261., 567725.]],
        [[4.61, 46.1, 230.4, 460.8], [19324., 193233., 967834., 1934574.]],
    ]),
    ("Paillier", [
        [[8.51, 85.1, 425.3, 850.6], [255., 2587., 12849., 26750.]],
        [[21.2, 212.3, 1061.5, 2123.0], [2317., 21766., 109448., 217429.]],
        [[42.4, 424.1, 2120.3, 4240.6], [12305., 119950., 623747., 1228064.]],
    ]),
    ("JL", [
        [[4.58, 45.8, 229.2, 458.4], [209., 2136., 10392., 21047.]],
        [[10.5, 104.5, 522.9, 1045.8], [1292., 13036., 67694., 131791.]],
        [[20.8, 208.5, 1042.9, 2085.9], [7279., 71303., 373088., 737083.]],
    ]),
    ("Batch JL", [
        [[4.58, 34.5, 168.2, 335.2], [212., 1574., 7782., 15872.]],
        [[10.5, 79.0, 383.7, 764.5], [1283., 10239., 49069., 98047.]],
        [[20.8, 157.5, 765.0, 1524.4], [7304., 54414., 257869., 511789.]],
    ]),
];

/// KB at each level. The paper's times for this table are not recorded here.
const TABLE_5: [(&str, [f64; 3]); 5] = [
    ("OT", [40., 90.5, 160.7]),
    ("CL", [5.5, 10.5, 17.2]),
    ("Paillier", [94.1, 460.3, 1460.6]),
    ("JL", [198.5, 937.5, 2887.5]),
    ("Batch 10 JL", [1020.8, 4970.6, 15881.2]),
];

const TABLE_6_BATCHES: [usize; 2] = [1, 10];

#[rustfmt::skip]
const TABLE_6: [(&str, &str, [Costs<2>; 3]); 12] = [
    ("dkls18", "OT", [[[232.8, 2328.4], [36.4, 249.1]], [[481.3, 4812.6], [45.7, 390.7]], [[817.7, 817.69], [60.8, 577.5]]]),
    ("dkls19", "OT", [[[176.5, 1765.6], [39.8, 325.2]], [[342.8, 3428.4], [61.8, 473.6]], [[561.1, 5611.2], [76.8, 788.9]]]),
    ("ccl20", "CL", [[[6.3, 6.34], [4658., 46723.]], [[11.3, 113.1], [14224., 143650.]], [[17.6, 176.9], [39223., 394364.]]]),
    ("cgg20", "Paillier", [[[44.2, 442.4], [2384., 23734.]], [[111.3, 1112.5], [19855., 198348.]], [[222.5, 2225.], [102299., 1039845.]]]),
    ("ln18", "Paillier", [[[28.4, 284.3], [880., 8821.]], [[64.6, 646.4], [7054., 70493.]], [[131.1, 1311.2], [37510., 374593.]]]),
    ("ln18", "JL", [[[16.6, 166.3], [735., 7374.]], [[34.6, 346.0], [4407., 44327.]], [[65.5, 655.0], [22876., 228047.]]]),
    ("ln18", "Batch JL", [[[16.6, 143.9], [731., 5988.]], [[34.6, 261.5], [4452., 34855.]], [[65.5, 486.3], [22784., 175593.]]]),
    ("xax21", "OT", [[[90.9, 909.4], [14.8, 141.6]], [[184.4, 1844.1], [19.1, 201.0]], [[309.9, 3098.7], [35.5, 378.5]]]),
    ("xax21", "CL", [[[1.8, 186.5], [1767., 17541.]], [[3.45, 34.6], [5794., 58045.]], [[5.5, 55.3], [19805., 198560.]]]),
    ("xax21", "Paillier", [[[8.8, 88.2], [258., 2563.]], [[21.1, 211.4], [2486., 24604.]], [[41.9, 419.4], [12763., 127394.]]]),
    ("xax21", "JL", [[[4.89, 48.9], [214., 2146.]], [[10.8, 108.3], [1313., 13117.]], [[21.0, 209.7], [6858., 68493.]]]),
    ("xax21", "Batch JL", [[[4.89, 37.6], [218., 1598.]], [[10.8, 80.4], [1310., 10036.]], [[21.0, 160.7], [6891., 49061.]]]),
];

/// The printed rows of `part`, at the levels and sizes that were asked for.
pub fn rows(part: Part, asked: &Selection) -> Vec<Row> {
    let (mut rows, small) = (Vec::new(), asked.small_batches());
    for (at, level) in LEVELS.into_iter().enumerate().filter(|(_, l)| asked.levels.contains(l)) {
        let named = |mta| Row { source: Source::Paper, level, mta, ..Row::default() };
        let table_4 = |batches| {
            TABLE_4.iter().flat_map(move |(mta, costs)| {
                by_batch(named(*mta), TABLE_4_BATCHES, costs[at], batches)
            })
        };
        match part {
            Part::Table4 => rows.extend(table_4(asked.batches.as_slice())),
            Part::Table5 => rows.extend(
                TABLE_5.map(|(mta, kb)| Row { bytes: (kb[at] * KB).round(), ..named(mta) }),
            ),
            Part::Table6 => rows.extend(TABLE_6.iter().flat_map(|(protocol, mta, costs)| {
                let row = Row { protocol: Some(protocol), ..named(mta) };
                by_batch(row, TABLE_6_BATCHES, costs[at], small)
            })),
            Part::Figure4 => rows.extend(table_4(small).filter_map(|row| {
                let batch = row.batch?;
                let drawn = row.mta != "OT" && (row.mta == "Batch JL") == (batch > 1);
                drawn.then(|| row.divided_by(batch))
            })),
            // Sections 7.1 and 7.2 give lines in t, one less than the signers.
            Part::Figure1 if level == 128 => {
                rows.extend(asked.signer_counts().iter().map(|&signers| {
                    let t = signers as f64 - 1.0;
                    let (bytes, cpu_ms) = (2328.0 + 5024.0 * t, Some(29.0 + 24.0 * t));
                    let (protocol, signers) = (Some("gg18"), Some(signers));
                    Row { protocol, signers, bytes, cpu_ms, ..named("Paillier") }
                }));
            }
            Part::Figure1 => {}
        }
    }
    rows
}

fn by_batch<const N: usize>(
    row: Row,
    printed: [usize; N],
    [kb, ms]: Costs<N>,
    asked: &[usize],
) -> Vec<Row> {
    let column = |i: usize| Row {
        batch: Some(printed[i]),
        bytes: (kb[i] * KB).round(),
        cpu_ms: Some(ms[i]),
        ..row.clone()
    };
    (0..N).filter(|&i| asked.contains(&printed[i])).map(column).collect()
}
