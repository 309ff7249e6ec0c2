//! Enums whose variants each have a name, which is written once, beside the variant.

/// Declares the enum with `name`, and with `ALL`, which lists its variants in order.
macro_rules! named {
    ($(#[$meta:meta])* pub enum $kind:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)+ }) => {
        $(#[$meta])*
        pub enum $kind {
            $($(#[$doc])* $variant,)+
        }

        impl $kind {
            #[allow(dead_code, reason = "some of these enums are never gone through")]
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}
