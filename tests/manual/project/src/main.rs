fn main() {}

#[test]
fn runs() {
    main()
}
