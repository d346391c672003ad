pub(crate) use crate::unbuilt::Unbuilt as Cl;
